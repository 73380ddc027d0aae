numoracle_test(ptx numoracle::ptx)
