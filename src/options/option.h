#pragma once

#include <map>
#include <string>

#include "options/choices.h"
#include "options/types.h"

namespace octavo::options {

// Options as users give them: text, by key.
using Values = std::map<std::string, std::string>;

inline constexpr std::array kStages{Stage::prefill, Stage::generate};

constexpr std::string_view name_of(Stage stage) { return stage == Stage::prefill ? "prefill" : "generate"; }

// Where an option may be given. For the key "threads", the stages' keys are "prefill.threads" and
// "generate.threads", and they win over the top-level one.
enum class Scope {
  top_level,
  top_level_and_stages,
  top_level_and_openvino_stages,
  prefill_only,
  generate_only,
};

// All that there is to know of an option but its type.
struct About {
  std::string_view key;
  std::string_view help;
  std::string_view default_note;  // Describes the default wherever the type has no constant one.
  char short_flag = '\0';
  bool has_flag = true;
  Scope scope = Scope::top_level;
  std::optional<BackendKind> only_on;
  std::string_view npuw_name;       // Its name in OpenVINO's NPUW pipeline, without "NPUW_LLM_".
  std::optional<Stage> npuw_stage;  // Set if that name stands for one stage's key.
};

// The cases in which an option has other values or another default. The most specific one applies.
template <class Type>
struct Exceptions {
  std::optional<Type> generate;
  std::optional<Type> openvino;
  std::optional<Type> openvino_generate;
};

template <class Type>
struct Option {
  constexpr const Type& type_for(BackendKind backend, std::optional<Stage> stage = {}) const {
    const bool is_generate = stage == Stage::generate;
    if (backend == BackendKind::openvino) {
      if (is_generate && exceptions.openvino_generate) return *exceptions.openvino_generate;
      if (exceptions.openvino) return *exceptions.openvino;
    }
    return is_generate && exceptions.generate ? *exceptions.generate : type;
  }

  // Only for an option whose default is a constant.
  constexpr auto default_value(BackendKind backend = BackendKind::cpu,
                               std::optional<Stage> stage = {}) const {
    return type_for(backend, stage).default_value.value();
  }

  About about;
  Type type;
  Exceptions<Type> exceptions;
};

using AnyOption = Option<AnyType>;

// The base of the table. It lists the options that the table's members declare, in their order.
class OptionList {
 public:
  constexpr std::span<const AnyOption> all() const { return {options_.data(), count_}; }

 protected:
  template <class Type>
  constexpr Option<Type> add(const About& about, const Type& type, const Exceptions<Type>& exceptions = {}) {
    const auto erased = [](const std::optional<Type>& given) {
      return given ? std::optional(AnyType(*given)) : std::nullopt;
    };
    options_.at(count_++) = {
        about,
        type,
        {erased(exceptions.generate), erased(exceptions.openvino), erased(exceptions.openvino_generate)}};
    return {about, type, exceptions};
  }

 private:
  static constexpr std::size_t kCapacity = 48;  // A longer table does not compile.

  std::array<AnyOption, kCapacity> options_{};
  std::size_t count_ = 0;
};

}  // namespace octavo::options
