// The commands pull, list and rm.

#include <fmt/core.h>

#include "base/os/memory.h"
#include "base/text_file.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "formats/json.h"
#include "octavo/hub.h"

namespace octavo::cli {
namespace {

constexpr std::size_t kLongestPath = 4096;

}  // namespace

void pull(const Arguments& arguments) {
  for (const std::string& name : arguments.hub_names) {
    Progress progress;
    print(pull_model(name, show_downloads(progress)).string() + "\n");
  }
}

void list(const Arguments& arguments) {
  auto json = formats::OrderedJson::array();
  for (const CachedModel& model : list_models()) {
    json.push_back({{"name", model.name}, {"bytes", model.bytes}, {"folder", model.folder.string()}});
    if (!arguments.json) print(fmt::format("{:>10}  {}\n", base::format_bytes(model.bytes), model.name));
  }
  if (arguments.json)
    return print(json.dump(-1, ' ', false, formats::OrderedJson::error_handler_t::replace) + "\n");
  if (json.empty()) note("the cache holds no models; octavo pull org/repo downloads one");
}

void remove(const Arguments& arguments) {
  for (const std::string& name : arguments.hub_names) {
    int kept = 0;
    const RemoveOptions options{.own_files = arguments.force,
                                .on_removed =
                                    [](const std::filesystem::path& file) {
                                      note("removed " + base::printable(file.filename().native()));
                                    },
                                .on_kept =
                                    [&](const std::filesystem::path& file) {
                                      ++kept;
                                      note(fmt::format("kept {}, which is not a link to a download",
                                                       base::printable(file.native(), kLongestPath)));
                                    }};
    const std::string freed = base::format_bytes(remove_model(name, options));
    note(kept == 0
             ? fmt::format("removed {}, which frees {}", name, freed)
             : fmt::format("removed the downloads of {}, which frees {}; --force also deletes what was kept",
                           name, freed));
  }
}

}  // namespace octavo::cli
