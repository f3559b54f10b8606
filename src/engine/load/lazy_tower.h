#pragma once

#include <mutex>

#include "engine/load/settings.h"
#include "model/tower.h"

namespace octavo::engine {

// A model's picture tower, opened when it is first needed. So a model that only reads text pays nothing for
// it, and runs even if its tower is not supported. Any thread may call it.
class LazyTower {
 public:
  // `projector` is the tower's file in Ollama's store, or empty.
  LazyTower(const formats::ModelSource& model, const Settings& settings,
            const std::filesystem::path& projector);

  const model::Tower& get() const;  // It throws if there is none.

 private:
  std::filesystem::path model_;  // Empty for a model in memory.
  std::filesystem::path mmproj_;
  std::optional<int> max_tokens_;
  mutable std::mutex mutex_;
  mutable std::optional<model::Tower> tower_;
};

}  // namespace octavo::engine
