numoracle_test(store numoracle::store)
