numoracle_test(baseline numoracle::baseline)
