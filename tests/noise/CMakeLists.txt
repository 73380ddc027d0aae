numoracle_test(noise numoracle::check numoracle::inputs soundness_executor)
