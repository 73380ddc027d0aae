numoracle_test(calibrate numoracle::calibrate numoracle::emulator)
