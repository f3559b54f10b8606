// The commands pull, list and rm.

#include <fmt/format.h>

#include "base/os/memory.h"
#include "base/text_file.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "formats/hub/ollama_store.h"
#include "formats/json.h"
#include "octavo/hub.h"

namespace octavo::cli {
namespace {

constexpr std::size_t kLongestPath = 4096;

std::uint64_t total_bytes(std::span<const PackedWeights> files) {
  std::uint64_t bytes = 0;
  for (const PackedWeights& file : files) bytes += file.bytes;
  return bytes;
}

std::string remarks_on(const CachedModel& model) {
  std::vector<std::string> remarks;
  if (!model.is_complete) {
    remarks.emplace_back("incomplete: octavo pull finishes it");
  } else if (model.unfinished_bytes > 0) {
    remarks.push_back(base::format_bytes(model.unfinished_bytes) + " of it is an unfinished download");
  }
  if (!model.packed.empty())
    remarks.push_back("and " + base::format_bytes(total_bytes(model.packed)) + " of packed weights");
  return remarks.empty() ? "" : fmt::format("  ({})", fmt::join(remarks, "; "));
}

// The lines of a list, and the same as JSON.
// NOLINTNEXTLINE(bugprone-exception-escape): making an empty Json does not throw
struct ModelList {
  void add(const std::string& name, std::uint64_t bytes, const std::string& remarks,
           const formats::OrderedJson& more) {
    json.emplace_back(formats::OrderedJson{{"name", name}, {"bytes", bytes}}).update(more);
    text += fmt::format("{:>10}  {}{}\n", base::format_bytes(bytes), base::printable(name, kLongestPath),
                        remarks);
  }

  formats::OrderedJson json = formats::OrderedJson::array();
  std::string text;
};

void add_ollama_models(ModelList& list) {
  for (const LocalModel& model : hub::ollama_models()) {
    try {
      const std::uint64_t bytes = file_size(hub::read_ollama_model(model.name).value().weights);
      list.add(model.name, bytes, "  (in Ollama's store)", {{"kind", "ollama"}});
    } catch (const Error& error) {
      note(error.what());
    }
  }
}

}  // namespace

void pull(const Arguments& arguments) {
  for (const std::string& name : arguments.hub_names) {
    Progress progress;
    print(pull_model(name, show_downloads(progress)).string() + "\n");
  }
}

void list(const Arguments& arguments) {
  ModelList list;
  std::vector<PackedWeights> other_packed = list_packed_weights(arguments.options);
  for (const CachedModel& model : list_models(arguments.options)) {
    list.add(model.name, model.bytes, remarks_on(model),
             {{"folder", model.folder.string()},
              {"kind", "hub"},
              {"complete", model.is_complete},
              {"unfinished_bytes", model.unfinished_bytes},
              {"packed_bytes", total_bytes(model.packed)}});
    for (const PackedWeights& own : model.packed)
      std::erase_if(other_packed, [&](const PackedWeights& packed) { return packed.file == own.file; });
  }
  if (arguments.all) {
    add_ollama_models(list);
    for (const PackedWeights& packed : other_packed)
      list.add((packed.source.empty() ? packed.file : packed.source).string(), packed.bytes,
               "  (its packed weights)", {{"kind", "packed"}});
  }
  if (arguments.json)
    return print(list.json.dump(-1, ' ', false, formats::OrderedJson::error_handler_t::replace) + "\n");
  print(list.text);
  if (list.json.empty()) note("the cache holds no models; octavo pull org/repo downloads one");
  if (const std::size_t in_ollama = hub::ollama_models().size();
      !arguments.all && in_ollama + other_packed.size() > 0) {
    note(fmt::format("--all also lists {} of Ollama's models, and {} of other models' packed weights",
                     in_ollama, base::format_bytes(total_bytes(other_packed))));
  }
}

void remove(const Arguments& arguments) {
  for (const std::string& name : arguments.hub_names) {
    if (arguments.only_packed) {
      note(fmt::format("removed the packed weights of {}, which frees {}", name,
                       base::format_bytes(remove_packed_weights(name, arguments.options))));
      continue;
    }
    int kept = 0;
    const RemoveOptions options{.own_files = arguments.force,
                                .on_removed =
                                    [](const std::filesystem::path& file) {
                                      note("removed " + base::printable(file.filename().string()));
                                    },
                                .on_kept =
                                    [&](const std::filesystem::path& file) {
                                      ++kept;
                                      note(fmt::format("kept {}, which is not a link to a download",
                                                       base::printable(file.string(), kLongestPath)));
                                    },
                                .caches = arguments.options};
    const std::string freed = base::format_bytes(remove_model(name, options));
    note(kept == 0
             ? fmt::format("removed {}, which frees {}", name, freed)
             : fmt::format("removed the downloads of {}, which frees {}; --force also deletes what was kept",
                           name, freed));
  }
}

}  // namespace octavo::cli
