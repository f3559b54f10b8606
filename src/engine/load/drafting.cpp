#include "engine/load/drafting.h"

#include "backend/paired_backend.h"
#include "base/fail.h"
#include "base/os/user_path.h"
#include "base/text_file.h"
#include "draft/ngram.h"
#include "draft/recycling.h"
#include "engine/load/backends.h"
#include "engine/load/model_files.h"
#include "engine/speculation/assistant_head.h"
#include "engine/speculation/eagle_head.h"
#include "engine/speculation/model_drafter.h"
#include "model/assistant.h"
#include "model/eagle3.h"
#include "text/tokenizer/tokenizer.h"

namespace octavo::engine {
namespace {

// Added and padding tokens differ between the sizes of one family, and a few wrong drafts do no harm.
void require_same_vocabulary(const Vocabulary& target, const text::Tokenizer& drafter, int drafter_size) {
  const int common = std::min(target.size, drafter_size);
  int differing = 0;
  for (Token token = 0; token < common; ++token)
    differing += target.bytes(token) != drafter.bytes(token) ? 1 : 0;
  if (differing > common / 100 || common < std::max(target.size, drafter_size) * 0.9) {
    fail(ErrorKind::bad_file,
         "the drafter has {} tokens and the model {}, and {} of the first {} differ; use a smaller model of "
         "the same family",
         drafter_size, target.size, differing, common);
  }
}

std::filesystem::path locate_drafter(const std::string& name, const DownloadCallback& on_download) {
  if (std::error_code error; !base::has_separator(name) && !std::filesystem::exists(name, error)) {
    fail(ErrorKind::invalid_argument,
         "draft is '{}', but must be auto, none, recycle, ngram, mtp, or the folder, file or hub name of a "
         "head or a model",
         base::printable(name));
  }
  return locate_runnable(name, hub::Need::weights_or_head, on_download);
}

std::shared_ptr<Runtime> load_drafter(const Runtime::Parts& target, Settings& settings, model::Model model,
                                      const std::filesystem::path& path) {
  model.spec.choose_rope_for(settings.context.value_or(target.spec.context));
  require_same_vocabulary(target.vocabulary, text::Tokenizer(path), model.spec.vocabulary_size);

  Settings own = draft_model_settings(settings);
  own.context = settings.context.value_or(target.spec.context);
  Runtime::Parts parts{.spec = model.spec, .backend = make_backend(model, own)};
  parts.vocabulary.end_tokens = target.vocabulary.end_tokens;

  const backend::Layout& large = target.backend->layout();
  const backend::Layout& small = parts.backend->layout();
  const std::uint64_t budget = cache_budget(settings, large.weight_bytes + small.weight_bytes);
  // Each gets the states that one sequence needs, and the rest buys as many pages for the one as for the
  // other.
  const auto for_states = [](const backend::Layout& layout) {
    return cache::StatePool::kPerWriter * layout.state_bytes;
  };
  const std::uint64_t both = large.page_bytes() + small.page_bytes(),
                      states = for_states(large) + for_states(small);
  if (budget < both + states) {
    fail(ErrorKind::invalid_argument,
         "cache_memory is {}, but one page with the drafter's takes {}; raise it", base::format_bytes(budget),
         base::format_bytes(both + states));
  }
  settings.cache_memory = (budget - states) / both * large.page_bytes() + for_states(large);
  own.cache_memory = (budget - states) / both * small.page_bytes() + for_states(small);
  return std::make_shared<Runtime>(std::move(parts), own);
}

// The model's MTP head or its assistant. Throws if there is one, but none that can be used.
std::optional<model::Model> find_own_head(const model::Model& model, const NamedModel& source) {
  if (model.read_mtp_head) return model.read_mtp_head(model);
  if (model.spec.family != "gemma4" || source.path.empty()) return std::nullopt;
  std::vector<std::filesystem::path> paths = model::assistants_beside(source.path);
  if (const auto cached = hub::find_cached_sibling(source.name, "-assistant")) paths.push_back(*cached);
  for (const std::filesystem::path& path : paths) {
    try {
      return model::join_assistant(model::load_model(path), model, path.string());
    } catch (const Error&) {
      if (&path == &paths.back()) throw;  // A folder may hold the assistants of several models.
    }
  }
  return std::nullopt;
}

// With `auto`, a head that cannot be read is no reason to refuse its model.
std::optional<model::Model> choose_own_head(const model::Model& model, const NamedModel& source,
                                            bool is_required,
                                            const std::function<void(const std::string&)>& on_warning) {
  try {
    std::optional<model::Model> head = find_own_head(model, source);
    if (head || !is_required) return head;
  } catch (const Error& error) {
    if (is_required) throw;
    if (on_warning) on_warning(fmt::format("the model's own drafter is not used: {}", error.what()));
    return std::nullopt;
  }
  fail(ErrorKind::invalid_argument,
       "draft is mtp, but the model has no MTP head, and no assistant beside it; name one as the draft, or "
       "use draft recycle");
}

}  // namespace

MakeDrafter recycling_drafters() {
  return [table = std::make_shared<draft::SuccessorTable>()](const DraftContext& context) {
    const cache::Salt& salt = context.sequence.salt;
    const base::Digest scope = base::Hasher().add(std::array{salt.shared, salt.callers_own}).digest();
    return std::make_unique<draft::RecyclingDrafter>(table, scope[0]);
  };
}

std::optional<DraftModel> find_draft_model(const model::Model& model, const NamedModel& source,
                                           Settings& settings, const DownloadCallback& on_download,
                                           const std::function<void(const std::string&)>& on_warning) {
  if (settings.draft == "auto" || settings.draft == "mtp") {
    std::optional<model::Model> head = choose_own_head(model, source, settings.draft == "mtp", on_warning);
    settings.draft = head ? "mtp" : "recycle";
    if (head) return DraftModel{std::move(*head)};
  }
  if (settings.draft == "none" || settings.draft == "recycle" || settings.draft == "ngram")
    return std::nullopt;
  const std::filesystem::path path = locate_drafter(settings.draft, on_download);
  if (model::is_eagle_head(path)) return DraftModel{model::load_eagle_head(path, model)};
  model::Model drafter = model::load_model(path);
  if (drafter.spec.is_head(model::HeadKind::assistant))
    return DraftModel{model::join_assistant(std::move(drafter), model, path.string())};
  return DraftModel{std::move(drafter), path};
}

Settings draft_model_settings(Settings settings) {
  settings.cpu.weights = cpu::WeightMode::automatic;
  settings.cpu.kv = cpu::KvType::k16v8;
  if (settings.openvino) {
    settings.openvino->weights = openvino::WeightMode::automatic;
    settings.openvino->prefill.kv = settings.openvino->generate.kv = openvino::KvType::f16;
    settings.openvino->pad_token = 0;  // The model's pad token may lie outside the drafter's vocabulary.
  }
  settings.disk_cache.clear();
  return settings;
}

std::unique_ptr<backend::Backend> make_head_backend(const model::Model& head, backend::Backend& target,
                                                    Settings settings) {
  settings.cpu.target = &target;
  return make_backend(head, settings);
}

void add_head(Runtime::Parts& target, const model::Model& head, std::shared_ptr<backend::Backend> backend) {
  if (!head.spec.drafting_head) fail(ErrorKind::internal, "a whole model was given as a head");
  const model::HeadSpec& head_spec = *head.spec.drafting_head;
  if (head_spec.kind == model::HeadKind::assistant) {
    target.head = std::make_unique<AssistantHead>(head, head_spec, std::move(backend));
  } else {
    target.backend = std::make_unique<backend::PairedBackend>(
        std::move(target.backend), backend, head_spec.feature_layers, head_spec.feature_size);
    target.head = std::make_unique<EagleHead>(head, head_spec, std::move(backend));
  }
  target.make_drafter = [shared = target.head.get()](const DraftContext& context) {
    return std::make_unique<HeadDrafter>(*shared, context);
  };
}

void add_drafter(Runtime::Parts& target, const model::Model& model, const NamedModel& source,
                 Settings& settings, const DownloadCallback& on_download) {
  std::optional<DraftModel> found = find_draft_model(model, source, settings, on_download, target.on_warning);
  if (settings.draft == "ngram")
    target.make_drafter = [](const DraftContext&) { return std::make_unique<draft::NgramDrafter>(); };
  if (settings.draft == "recycle") target.make_drafter = recycling_drafters();
  if (!found) return;
  if (found->is_head()) {
    add_head(target, found->model, make_head_backend(found->model, *target.backend, settings));
  } else {
    target.draft_model = load_drafter(target, settings, std::move(found->model), found->path);
    target.make_drafter = [runtime = target.draft_model,
                           size = target.vocabulary.size](const DraftContext& context) {
      return std::make_unique<ModelDrafter>(runtime, size, context.sequence.salt);
    };
  }
  // Only the tuner's calibration makes two drafters' probabilities comparable.
  if (settings.draft_shape.tokens) return;
  target.make_drafter = [make_other = std::move(target.make_drafter)](const DraftContext& context) {
    return std::make_unique<draft::NgramDrafter>(make_other(context));
  };
}

}  // namespace octavo::engine
