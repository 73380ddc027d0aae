numoracle_test(edit numoracle::edit)
