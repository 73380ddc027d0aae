// Finds the factors and terms that follow a matrix product, and that a kernel may fold into it.
//
// Kernels start the accumulator at the bias, scale an operand in place of the result, or scale each
// split of K. The general bound of a product leaves room for that in practice, but one that claims
// no rounding at all would not. So a product counts as exact only if it stays so in those forms.
#pragma once

#include "oracle/steps.hpp"

namespace numoracle::oracle::rules {

// The terms that may join a product's accumulator, in the accumulator's own scale.
struct Epilogue {
  // This power of two divides them all. It is zero if folding the epilogue in may round.
  double quantum = infinity;
  double size = 0;  // Their magnitudes add up to at most this.
};

Epilogue epilogue_of(const Call& call);

}  // namespace numoracle::oracle::rules
