numoracle_test(calculus numoracle::compile numoracle::emulator numoracle::oracle)
