numoracle_test(numeric numoracle::numeric)
