#include "formats/hub/local_path.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/nearest.h"
#include "base/os/folder.h"
#include "base/unicode.h"

namespace octavo::hub {
namespace {

// These catch a right path that is given from the wrong working folder.
constexpr auto kUsualFolders = std::to_array<std::string_view>(
    {"model", "models", "checkpoint", "checkpoints", "ckpt", "weights", "output", "outputs", "out", "runs",
     "results", "data", "downloads", "build", "tmp"});
constexpr auto kModelFileEndings =
    std::to_array<std::string_view>({".gguf", ".safetensors", ".bin", ".json"});

// Two neighbouring letters that are swapped are two edits. In a short word that many would match anything.
bool is_slip_for(std::string_view typed, std::string_view real) {
  const std::size_t allowed = std::min<std::size_t>(typed.size() / 2, 2);
  return base::edit_distance(typed, real) <= allowed;
}

// Whether a folder in the working folder has an entry, and both are spelt nearly as they were typed.
bool is_near_a_local_entry(std::string_view typed_folder, std::string_view typed_entry) {
  bool found = false;
  base::for_each_file_name(".", [&](std::string_view folder) {
    if (!is_slip_for(typed_folder, folder)) return;
    base::for_each_file_name(
        folder, [&](std::string_view entry) { found = found || is_slip_for(typed_entry, entry); });
  });
  return found;
}

}  // namespace

bool resembles_local_path(const Name& name) {
  if (name.names_the_hub) return false;
  const std::string folder = name.repo.substr(0, name.repo.find('/'));
  const std::string entry = base::ascii_lower(name.repo.substr(folder.size() + 1));
  // A link to nothing counts too: its disk may not be mounted.
  std::error_code error;
  if (std::filesystem::is_directory(folder, error) || std::filesystem::is_symlink(folder, error)) return true;
  const auto ends_entry = [&](std::string_view ending) { return entry.ends_with(ending); };
  if (name.quant.empty() && std::ranges::any_of(kModelFileEndings, ends_entry)) return true;
  return std::ranges::count(kUsualFolders, base::ascii_lower(folder)) > 0 ||
         entry.starts_with("checkpoint-") || is_near_a_local_entry(folder, entry);
}

}  // namespace octavo::hub
