// Also implements pull_model of octavo/hub.h.

#include "engine/load/model_files.h"

#include "model/model.h"
#include "octavo/hub.h"
#include "text/tokenizer/tokenizer.h"

namespace octavo {
namespace {

void inspect_settings(const std::filesystem::path& folder) {
  model::require_supported(folder);
  // An EAGLE-3 head needs no tokenizer.
  if (std::filesystem::exists(folder / "tokenizer.json")) const text::Tokenizer tokenizer(folder);
}

}  // namespace

std::filesystem::path engine::locate_runnable(const std::string& model, hub::Need need,
                                              const DownloadCallback& on_download) {
  return hub::locate_model(model, need, on_download, inspect_settings);
}

std::filesystem::path pull_model(const std::string& name, const DownloadCallback& on_download) {
  return hub::update_model(name, on_download, inspect_settings);
}

}  // namespace octavo
