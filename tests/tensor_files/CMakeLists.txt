numoracle_test(tensor_files numoracle::tensor)
