#pragma once

#include <atomic>
#include <list>

#include "engine/load/lazy_tower.h"
#include "engine/pictures/tower_runner.h"
#include "octavo/picture.h"

namespace octavo::engine {

// A picture's vectors. Each tile's are computed when a step first needs one of its rows, so a picture whose
// KV is cached never runs the tower. Only the thread that is stepping touches the last three members.
struct PictureVectors {
  int tokens() const { return tile_tokens * layout.tiles(); }

  Picture picture;
  model::PictureLayout layout;
  int tile_tokens;
  std::string identity;  // Of the picture, its layout and the tower.
  base::Digest owner;    // The salt of the requests that may reuse it.
  base::RowBuffer<float> values;
  std::vector<bool> is_tile_done;
  std::optional<formats::Pixels> resized;
};

// A runtime's picture tower, and the vectors of its latest pictures.
class Vision {
 public:
  // `encode` tokenises the name of a special token.
  Vision(std::shared_ptr<const LazyTower> tower, cpu::Settings settings, int hidden_size,
         std::function<std::vector<Token>(std::string_view)> encode);

  // Any thread may call these. The first call of `prepare` loads the tower, and it throws for a damaged
  // picture. Without an `owner`, nothing is kept for later requests.
  const model::Tower& tower() const { return tower_->get(); }
  Token token() const;
  std::shared_ptr<PictureVectors> prepare(const Picture& picture, const std::optional<base::Digest>& owner);
  std::int64_t tiles_run() const { return tiles_run_; }

  // For the thread that is stepping. It runs about one layer, and returns whether the tile is done.
  bool advance(const std::shared_ptr<PictureVectors>& picture, int tile);

  void trim();  // For the owner of the backend. It forgets the pictures that no request holds.

 private:
  void start(PictureVectors& picture, int tile);

  std::shared_ptr<const LazyTower> tower_;
  cpu::Settings settings_;
  int hidden_size_;
  std::function<std::vector<Token>(std::string_view)> encode_;
  std::mutex mutex_;  // It guards the making of `runner_`, and `recent_`.
  std::optional<TowerRunner> runner_;
  std::list<std::shared_ptr<PictureVectors>> recent_;  // The latest first.
  std::weak_ptr<PictureVectors> running_;
  int running_tile_ = 0;
  std::atomic<std::int64_t> tiles_run_ = 0;
};

}  // namespace octavo::engine
