numoracle_test(compile numoracle::compile)
