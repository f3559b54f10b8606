#include "ownership.h"

#include "formats/json.h"

namespace octavo::python {

Model::Model(Engine engine)
    : hidden_size(formats::parse_json(engine.info(), "the model's description")["model"]["hidden_size"]),
      engine_(std::move(engine)) {}

const Engine& Model::engine() const {
  if (!engine_) fail(ErrorKind::invalid_argument, "the engine is closed; load the model again");
  return *engine_;
}

Model::Slot Model::keep(std::shared_ptr<void> object) {
  engine();
  if (slots_.size() == slots_.capacity())
    std::erase_if(slots_, [](const auto& slot) { return slot.expired(); });
  Slot slot = std::make_shared<std::shared_ptr<void>>(std::move(object));
  slots_.push_back(slot);
  return slot;
}

void Model::close() {
  const std::optional<Engine> last = std::exchange(engine_, std::nullopt);
  canceller.cancel();
  for (const auto& weak : std::exchange(slots_, {})) {
    if (const Slot slot = weak.lock()) slot->reset();
  }
}

std::shared_ptr<LinkedStop> Model::link(std::stop_token& cancel, const std::stop_token& other) const {
  auto stop =
      std::make_shared<LinkedStop>(std::initializer_list<std::stop_token>{cancel, canceller.token(), other});
  cancel = stop->source.get_token();
  return stop;
}

}  // namespace octavo::python
