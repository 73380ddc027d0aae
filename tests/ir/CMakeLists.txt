numoracle_test(ir numoracle::ir)
