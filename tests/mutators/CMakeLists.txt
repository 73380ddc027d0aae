numoracle_test(mutators numoracle::mutators numoracle::reference)
