numoracle_test(emulator numoracle::emulator numoracle::tensor)
