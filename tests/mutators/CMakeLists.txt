numoracle_test(mutators numoracle::mutators)
