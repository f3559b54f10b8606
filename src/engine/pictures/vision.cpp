#include "engine/pictures/vision.h"

#include "base/fail.h"
#include "formats/picture/picture_file.h"

namespace octavo::engine {
namespace {

constexpr std::size_t kMaxKeptPictureBytes = std::size_t{256} << 20U;

// The most that it takes. Its pixels stay until its last tile is done.
std::size_t bytes_of(const PictureVectors& one) {
  return one.picture.impl().file.size() + one.tokens() * one.values.stride() * sizeof(float) +
         one.layout.sizes.back().area() * formats::Pixels::kChannels;
}

}  // namespace

Vision::Vision(std::shared_ptr<const LazyTower> tower, cpu::Settings settings, int hidden_size,
               std::function<std::vector<Token>(std::string_view)> encode)
    : tower_(std::move(tower)),
      settings_(std::move(settings)),
      hidden_size_(hidden_size),
      encode_(std::move(encode)) {}

Token Vision::token() const {
  const std::vector<Token> tokens = encode_(tower().token);
  if (tokens.size() != 1 || tower().projections.back().weight.rows != hidden_size_)
    fail(ErrorKind::bad_file, "the picture tower belongs to another model; give this model's own as mmproj");
  return tokens.front();
}

// The lock also makes requests decode their pictures one at a time, which bounds the memory for that.
std::shared_ptr<PictureVectors> Vision::prepare(const Picture& picture,
                                                const std::optional<base::Digest>& owner) {
  const std::lock_guard guard(mutex_);
  if (!runner_) runner_.emplace(tower(), settings_);
  model::PictureLayout layout = tower().lay_out(picture.impl().size);
  std::string identity = base::to_hex(
      base::Sha256().add(picture.impl().digest).add(runner_->fingerprint()).add(layout.sizes).digest());
  const auto known = std::ranges::find_if(
      recent_, [&](const auto& one) { return one->identity == identity && one->owner == owner; });
  if (known != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, known);
    return recent_.front();
  }
  picture.impl().decode();  // Damage must fail this request here, and not a whole step later.
  const int tile_tokens = tower().tokens_in(layout.tile), tiles = layout.tiles();
  auto made = std::make_shared<PictureVectors>(PictureVectors{
      picture, std::move(layout), tile_tokens, std::move(identity), owner.value_or(base::Digest()),
      base::RowBuffer<float>(hidden_size_), std::vector<bool>(tiles)});
  made->values.reserve(made->tokens());
  if (!owner) return made;
  recent_.push_front(made);
  std::size_t kept = 0;
  recent_.remove_if([&](const auto& one) { return (kept += bytes_of(*one)) > kMaxKeptPictureBytes; });
  return made;
}

void Vision::trim() {
  const std::lock_guard guard(mutex_);
  recent_.clear();
  running_.reset();
  if (runner_) runner_->trim();
}

void Vision::start(PictureVectors& picture, int tile) {
  const model::PictureLayout& layout = picture.layout;
  if (!picture.resized) {
    formats::Pixels pixels = picture.picture.impl().decode();
    for (const formats::PictureSize size : layout.sizes)
      pixels = formats::resize(pixels, size, tower_->get().filter);
    picture.resized = std::move(pixels);
  }
  if (tile == layout.cut_tiles())
    return runner_->start(formats::resize(*picture.resized, layout.tile, tower().filter), 0, 0, layout.tile);
  const int columns = picture.resized->size.width / layout.tile.width;
  runner_->start(*picture.resized, tile % columns * layout.tile.width, tile / columns * layout.tile.height,
                 layout.tile);
}

bool Vision::advance(const std::shared_ptr<PictureVectors>& picture, int tile) {
  if (picture->is_tile_done[tile]) return true;
  // `running_` is empty meanwhile, so that a tile that fails starts again.
  if (std::exchange(running_, {}).lock() != picture || running_tile_ != tile) start(*picture, tile);
  if (!runner_->advance(picture->values[tile * picture->tile_tokens])) {
    running_ = picture;
    running_tile_ = tile;
    return false;
  }
  picture->is_tile_done[tile] = true;
  ++tiles_run_;
  if (std::ranges::count(picture->is_tile_done, false) == 0) picture->resized.reset();
  return true;
}

}  // namespace octavo::engine
