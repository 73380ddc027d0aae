numoracle_test(evaluate numoracle::evaluate)
