numoracle_test(reference numoracle::reference)
