#include <algorithm>
#include <limits>

#include "base/fail.h"
#include "model/family.h"
#include "model/load/loaders.h"
#include "model/load/mtp_head.h"
#include "model/load/pooling_files.h"
#include "model/load/weight_reader.h"

namespace octavo::model {
namespace {

using formats::GgufFile;

Sampling read_gguf_sampling(const GgufFile& file) {
  Sampling sampling;
  sampling.temperature = file.number("general.sampling.temp");
  if (const auto top_k = file.integer("general.sampling.top_k")) {
    sampling.top_k = static_cast<int>(std::clamp<std::int64_t>(*top_k, 0, std::numeric_limits<int>::max()));
  }
  sampling.top_p = file.number("general.sampling.top_p");
  sampling.min_p = file.number("general.sampling.min_p");
  sampling.repetition_penalty = file.number("general.sampling.penalty_repeat");
  return sampling;
}

std::string gguf_prefix(WeightId id) { return id.layer == kNoLayer ? "" : fmt::format("blk.{}.", id.layer); }

}  // namespace

Model load_gguf(const formats::ModelSource& location) {
  const auto file = std::make_shared<const GgufFile>(location);
  const std::string source = location.path.string();
  const std::string_view architecture = file->string("general.architecture").value_or("");
  const Family family = family_of_gguf_architecture(architecture, source);
  TensorReader tensors([file](std::string_view name) { return file->tensor(name); }, source);
  const GgufMetadata gguf(*file, architecture, tensors);
  Description description = family.from_gguf(gguf);
  if (gguf.integer("expert_count").value_or(0) > 0 && description.spec.first_experts() == nullptr) {
    fail(ErrorKind::bad_file,
         "{} is a mixture of experts, which is not supported in the {} family; use a dense model", source,
         family.name);
  }
  if (gguf.number("final_logit_softcapping").value_or(0) != 0 && description.spec.logit_cap == 0)
    fail(ErrorKind::bad_file, "{} caps its logits, which is not supported in the {} family", source,
         family.name);

  Model model{std::move(description.spec)};
  model.spec.family = family.name;
  model.defaults.sampling = read_gguf_sampling(*file);
  for (const std::int64_t token : file->integers("tokenizer.ggml.suppress_tokens"))
    model.defaults.barred_tokens.push_back(static_cast<Token>(token));
  model.pooling = read_pooling(gguf, model.spec, file->string("general.name").value_or(""));
  model.files = file->parts();
  model.storage = file;
  model.evict = [file](std::span<const std::byte> range) { file->evict(range); };
  WeightReader(tensors, description.tensors, gguf_prefix, model).read_all();
  offer_mtp_head(tensors, description.tensors, description.mtp, model);
  // Ollama stores the towers for pictures and sound, their projector and the MTP head in the text model's
  // file.
  std::vector<std::string>& unused = description.tensors.unused_prefixes;
  unused.insert(unused.end(), {"v.", "a.", "mm.", "mtp."});
  tensors.refuse_unread(file->tensor_names(), unused);
  return model;
}

}  // namespace octavo::model
