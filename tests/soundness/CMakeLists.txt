numoracle_test(soundness numoracle::oracle)
set_source_files_properties(executor.cpp machine.cpp reductions.cpp PROPERTIES COMPILE_OPTIONS -O2)
