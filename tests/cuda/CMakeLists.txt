numoracle_test(cuda numoracle::cuda numoracle::emulator numoracle::compile)
