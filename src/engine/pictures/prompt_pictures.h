#pragma once

#include "backend/batch.h"
#include "cache/kv_sequence.h"
#include "engine/pictures/vision.h"

namespace octavo::engine {

// A tile that a step needs.
struct TileRequest {
  bool advance() const { return vision->advance(picture, tile); }

  Vision* vision;
  std::shared_ptr<PictureVectors> picture;
  int tile;
};

// Where a prompt's pictures lie among its tokens. `vision` must outlive it.
class PromptPictures {
 public:
  // Throws unless the prompt has exactly the pictures' tokens.
  PromptPictures(Vision& vision, const model::ModelSpec& spec, std::span<const Token> prompt,
                 std::span<const Picture> pictures, const std::optional<base::Digest>& owner);

  // All pictures have the same tokens, so it is the salt that keeps their pages apart.
  void mark(cache::KvSequence& sequence, int page_tokens) const;

  // Gives the rows their vectors and their positions for RoPE, and adds the tiles that those vectors are of.
  void fill_rows(std::span<backend::Row> rows, std::vector<TileRequest>& needed) const;

 private:
  struct Tile {
    cache::SlotRange slots;
    std::shared_ptr<PictureVectors> picture;
    int index;
    int columns;                    // In tokens.
    int shift_before, shift_after;  // What RoPE's position is ahead of the slot.
  };

  Vision& vision_;
  bool sees_ahead_, has_rope_axes_;
  std::vector<Tile> tiles_;
};

}  // namespace octavo::engine
