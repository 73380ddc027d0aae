numoracle_test(support numoracle::support)
