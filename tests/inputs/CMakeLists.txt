numoracle_test(inputs numoracle::inputs)
