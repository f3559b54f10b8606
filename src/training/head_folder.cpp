#include "training/head_folder.h"

#include "base/byte_reader.h"
#include "base/digest.h"
#include "base/fail.h"
#include "base/os/atomic_file.h"
#include "base/os/folder.h"
#include "base/os/mapped_file.h"
#include "formats/json.h"
#include "formats/safetensors.h"
#include "training/shipped_files.h"

namespace octavo::training {
namespace {

namespace fs = std::filesystem;

bool is_taken(const fs::path& path) {
  std::error_code error;
  return fs::exists(fs::symlink_status(path, error));
}

// Recognises the results of python/trainer/ by what sets them apart from a model's files and other heads'.
bool is_trainers_result(const fs::path& path) {
  try {
    if (path.extension() == ".safetensors") {
      const formats::Safetensors tensors(path.parent_path());
      return tensors.contains("fc_norm.0.weight") && !tensors.contains("embed_tokens.weight");
    }
    const formats::Json json = formats::read_json_file(path);
    if (path.filename() == "report.json") return json.contains("bigram_acceptance");
    return json.contains("fc_norm") && json.contains("speculators_model_type") &&
           !json.contains("speculators_version");
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void refuse_foreign_files(const fs::path& head_folder) {
  const auto refuse = [&](const std::string& name) {
    fail(ErrorKind::io, "{} has a {} of its own, which training would replace or use; choose a new folder",
         head_folder.string(), name);
  };
  // The index is the first file that training writes.
  const bool has_begun = is_taken(head_folder / "training/index.json");
  for (const char* name : {"config.json", "model.safetensors", "report.json"}) {
    if (is_taken(head_folder / name) && !(has_begun && is_trainers_result(head_folder / name))) refuse(name);
  }
  // A head that is written beside a model's shards would be mistaken for that model.
  if (is_taken(head_folder / "model.safetensors.index.json")) refuse("model.safetensors.index.json");
  if (has_begun) return;
  base::for_each_file_name(head_folder / "training", [&](std::string_view name) {
    if (!name.ends_with(base::kUnfinishedSuffix)) refuse(fmt::format("training/{}", name));
  });
}

void write_trainer(const fs::path& folder) {
  make_folder(folder);
  for (const auto& [name, text] : shipped_files()) {
    if (!name.ends_with(".py")) continue;
    const fs::path path = folder / name;
    if (std::error_code error; fs::exists(path, error)) {
      const base::MappedFile present(path);
      if (base::as_text(present.bytes()) == text) continue;
      const auto digest = static_cast<std::uint32_t>(base::Hasher().add(present.bytes()).digest()[0]);
      fs::rename(path, fmt::format("{}.{:08x}.old", path.string(), digest));
    }
    write_text(path, text);
  }
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error)
    fail(ErrorKind::io, "cannot make {}: {}; choose another folder", folder.string(), error.message());
}

void write_text(const fs::path& path, std::string_view text) {
  base::AtomicFile file(path);
  file.write(std::as_bytes(std::span(text)));
  file.commit(base::AtomicFile::Durability::power);
}

}  // namespace octavo::training
