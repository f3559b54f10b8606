#include "cli/option_flags.h"

#include <algorithm>

#include "options/help.h"
#include "options/keys.h"
#include "options/reader.h"
#include "options/sampling.h"
#include "options/table.h"

namespace octavo::cli {
namespace {

std::string flag_for_key(std::string_view key) {
  std::string flag = fmt::format("--{}", key);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

Flag top_level_flag(const options::AnyOption& option, Options& target) {
  const options::About& about = option.about;
  const std::string short_name = about.short_flag != '\0' ? fmt::format("-{},", about.short_flag) : "";
  return {short_name + flag_for_key(about.key), std::string(options::placeholder(option)),
          options::help_line(option),
          [&target, key = options::key_of(about)](const std::string& value) { target.values[key] = value; }};
}

Flag stage_flag(options::Stage stage, Options& target) {
  const std::string_view name = options::name_of(stage);
  const auto take = [name, &target](const std::string& pair) {
    const std::size_t equals = pair.find('=');
    if (equals == pair.npos) fail(ErrorKind::invalid_argument, "--{} takes KEY=VALUE, as in threads=4", name);
    target.values[fmt::format("{}.{}", name, pair.substr(0, equals))] = pair.substr(equals + 1);
  };
  return {.names = flag_for_key(name),
          .placeholder = "KEY=VALUE",
          .help = options::stage_help(stage) + "; repeatable",
          .target = take,
          .repeatable = true};
}

template <class Number>
Flag sampling_flag(const options::SamplingOption<Number>& option, Sampling& target) {
  return number_flag(flag_for_key(option.key), std::string(option.help), target.*option.field,
                     {.least = option.least, .most = option.most});
}

}  // namespace

Flag ignoring_minus_one(Flag flag) {
  flag.target = [take = std::get<Flag::Take>(flag.target)](const std::string& value) {
    if (value != "-1") take(value);
  };
  return flag;
}

Flag size_flag(std::string names, std::string help, std::optional<std::uint64_t>& target) {
  const auto take = [names, &target](const std::string& value) {
    try {
      target = options::Reader({{"cache_memory", value}}).find(options::kTable.cache_memory);
    } catch (const Error&) {
      fail(ErrorKind::invalid_argument, "{} is '{}', but must be a size such as 512M or 16G", names,
           base::printable(value));
    }
  };
  return {std::move(names), "SIZE", std::move(help), take};
}

std::vector<Flag> option_flags(Options& target) {
  std::vector<Flag> flags;
  for (const options::AnyOption& option : options::kTable.all()) {
    const bool has_top_level_key = !options::keys_of(option.about).front().stage;
    if (has_top_level_key && option.about.has_flag) flags.push_back(top_level_flag(option, target));
  }
  for (const options::Stage stage : options::kStages) flags.push_back(stage_flag(stage, target));
  return flags;
}

std::vector<Flag> sampling_flags(Sampling& target) {
  std::vector<Flag> flags;
  options::for_each_sampling_option([&](const auto& option) {
    const Flag flag = sampling_flag(option, target);
    flags.push_back(option.key == "seed" ? ignoring_minus_one(flag) : flag);
  });
  return flags;
}

}  // namespace octavo::cli
