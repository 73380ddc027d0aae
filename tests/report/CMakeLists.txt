numoracle_test(report numoracle::report)
