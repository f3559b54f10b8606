#pragma once

#include "backend/cpu/lone_linear.h"
#include "model/tower.h"

namespace octavo::engine {

// Runs a tower on one tile at a time, on the CPU backend. The tower must outlive it.
class TowerRunner {
 public:
  TowerRunner(const model::Tower& tower, const cpu::Settings& settings);

  // Covers all that the bits of a vector depend on, but the picture and its layout.
  const base::Digest& fingerprint() const { return fingerprint_; }

  // Begins a tile of `picture`, whose top left corner is at (x, y). It abandons the tile before it.
  void start(const formats::Pixels& picture, int x, int y, formats::PictureSize tile);

  // Runs about one layer. After the last it writes the tile's [tokens, the model's width], and returns true.
  bool advance(float* vectors);

  // Frees its working memory, and abandons the tile.
  void trim() {
    backend_->trim({});
    inputs_ = std::vector<float>();
    outputs_ = std::vector<float>();
  }

 private:
  const model::Tower& tower_;
  std::unique_ptr<backend::Backend> backend_;
  const cpu::Kernels& kernels_;
  cpu::LoneLinear patch_projection_;
  std::vector<cpu::LoneLinear> projections_;
  base::Digest fingerprint_;

  std::vector<backend::PageId> pages_;
  std::vector<backend::Row> rows_;  // The patches, block by block.
  std::vector<float> inputs_, outputs_;
  int output_layer_;
  backend::Segment segment_;
};

}  // namespace octavo::engine
