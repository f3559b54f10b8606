#include "engine/pictures/prompt_pictures.h"

#include "base/fail.h"

namespace octavo::engine {

PromptPictures::PromptPictures(Vision& vision, const model::ModelSpec& spec, std::span<const Token> prompt,
                               std::span<const Picture> pictures, const std::optional<base::Digest>& owner)
    : vision_(vision),
      sees_ahead_(spec.largest([](const model::Attention& one) {
        return one.sees_ahead != model::SeesAhead::never;
      }) > 0),
      has_rope_axes_(!spec.main_attention().rope.axes.empty()) {
  const Token token = vision.token();
  const auto refuse = [] {
    fail(ErrorKind::invalid_input,
         "the prompt's tokens do not fit its pictures; take both from one chat, with encode_chat and "
         "shown_pictures");
  };
  auto next = prompt.begin();
  int shift = 0;
  for (const Picture& given : pictures) {
    const std::shared_ptr<PictureVectors> picture = vision.prepare(given, owner);
    const int count = picture->tile_tokens,
              columns = picture->layout.tile.width / vision.tower().token_side();
    for (int index = 0; index < picture->layout.tiles(); ++index, next += count) {
      next = std::find(next, prompt.end(), token);
      if (prompt.end() - next < count || std::count(next, next + count, token) != count) refuse();
      const int begin = static_cast<int>(next - prompt.begin()), before = shift;
      // With axes, a tile takes only as many positions as its longer side has tokens.
      if (has_rope_axes_) shift += std::max(columns, count / columns) - count;
      tiles_.push_back({{begin, begin + count}, picture, index, columns, before, shift});
    }
  }
  if (next == prompt.end() || std::find(next, prompt.end(), token) != prompt.end()) refuse();
}

void PromptPictures::mark(cache::KvSequence& sequence, int page_tokens) const {
  for (const Tile& tile : tiles_) {
    if (tile.index == 0) sequence.salt.add(tile.slots.begin / page_tokens, tile.picture->identity);
    if (sees_ahead_) sequence.whole_ranges.push_back(tile.slots);
  }
}

void PromptPictures::fill_rows(std::span<backend::Row> rows, std::vector<TileRequest>& needed) const {
  const Tile* requested = nullptr;
  for (backend::Row& row : rows) {
    const auto after =
        std::ranges::upper_bound(tiles_, row.position, {}, [](const Tile& tile) { return tile.slots.begin; });
    if (after == tiles_.begin()) continue;
    const Tile& tile = *std::prev(after);
    row.rope_offsets.fill(tile.shift_after);
    if (row.position >= tile.slots.end) continue;
    const int within = row.position - tile.slots.begin, corner = tile.shift_before - within;
    if (has_rope_axes_)
      row.rope_offsets = {corner, corner + within / tile.columns, corner + within % tile.columns};
    row.input = tile.picture->values[tile.index * tile.picture->tile_tokens + within];
    row.token = 0;  // Gemma 4 reads its per-layer embeddings there.
    if (std::exchange(requested, &tile) != &tile) needed.push_back({&vision_, tile.picture, tile.index});
  }
}

}  // namespace octavo::engine
