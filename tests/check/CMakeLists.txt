numoracle_test(check numoracle::check numoracle::inputs)
