find_library(MPFR mpfr REQUIRED)

numoracle_test(oracle numoracle::oracle "${MPFR}")
