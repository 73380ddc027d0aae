numoracle_test(cuda numoracle::cuda numoracle::emulator numoracle::compile)
add_dependencies(test_cuda stub_driver)
target_compile_definitions(test_cuda PRIVATE NUMORACLE_STUB_DRIVER="$<TARGET_FILE:stub_driver>")
