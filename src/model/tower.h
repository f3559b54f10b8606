#pragma once

#include <array>

#include "formats/picture/pixels.h"
#include "model/model.h"

namespace octavo::model {

// How one picture becomes tiles, which the tower takes one at a time, and tokens.
struct PictureLayout {
  int cut_tiles() const { return static_cast<int>(sizes.back().area() / tile.area()); }
  int tiles() const { return cut_tiles() + (adds_overview ? 1 : 0); }

  std::vector<formats::PictureSize> sizes;  // It is resized to each in turn, and then cut up row by row.
  formats::PictureSize tile;
  bool adds_overview = false;  // One more tile shows the whole picture.
  std::string spelling;        // Its tokens, by their names.
};

// A patch's place in its tile, and the tile's size, in patches.
struct PatchPlace {
  int row, column, rows, columns;
};

// What makes vectors of a picture, which replace the embeddings of its tokens:
//
//   pixels -> patches -> patch_projection + position -> encoder -> final norm, if any
//          -> merged in blocks -> (x - shift) * factor -> RMS norm -> projections, with GELU between them
struct Tower {
  int token_side() const { return patch * merge; }  // In pixels.
  int tokens_in(formats::PictureSize tile) const {
    return static_cast<int>(tile.area() / token_side() / token_side());
  }

  std::string placeholder;  // What a chat template writes for a picture.
  std::string token;        // The name of the token that each vector stands in for.
  std::function<PictureLayout(formats::PictureSize)> lay_out;
  formats::Filter filter = formats::Filter::bicubic;
  std::array<float, 3> mean{0.5, 0.5, 0.5}, deviation{0.5, 0.5, 0.5};  // Of each channel, from 0 to 1.
  int patch = 0;                                                       // A patch's side, in pixels.
  int merge = 0;  // A token stands for a square block with this many patches on a side.

  Linear patch_projection;  // Its input is [channel, y, x].
  std::function<void(PatchPlace, float* embedding)> add_position;
  base::Digest position_table_digest{};
  Model encoder;
  bool averages = false;                          // Otherwise a block's vectors are put side by side.
  std::vector<float> shift, factor, merged_norm;  // Each may be empty.
  std::vector<Linear> projections;
};

// Opens the tower in a model's folder, in its GGUF file, or in an mmproj file: `mmproj`, or else one beside
// the model. Empty if there is none. `max_tokens` limits a picture's tokens.
std::optional<Tower> load_tower(const formats::ModelSource& model, const std::filesystem::path& mmproj,
                                std::optional<int> max_tokens);

}  // namespace octavo::model
