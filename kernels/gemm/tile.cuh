// The tiling that the GEMMs share: four warps compute 32 x 32 outputs, 16 x 16 each.
#pragma once

constexpr int kTile = 32;
constexpr int kFragment = 16;
constexpr int kPitch = kTile + 8;  // The padding keeps a column out of one shared-memory bank.

// Copies a tile of a row-major matrix, with zeros past its edges.
template <typename T>
__device__ void load_tile(T (*tile)[kPitch], const T* matrix, int first_row, int rows,
                          int first_column, int columns) {
  for (int i = threadIdx.x; i < kTile * kTile; i += blockDim.x) {
    const int row = first_row + i / kTile;
    const int column = first_column + i % kTile;
    const bool inside = row < rows && column < columns;
    tile[i / kTile][i % kTile] =
        inside ? matrix[static_cast<size_t>(row) * columns + column] : static_cast<T>(0.0f);
  }
}
