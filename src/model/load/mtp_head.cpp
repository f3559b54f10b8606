#include "model/load/mtp_head.h"

#include <numeric>

#include "model/load/weight_reader.h"

namespace octavo::model {
namespace {

Model read_mtp_head(TensorReader tensors, TensorLayout layout, const MtpLayout& mtp, const Model& target) {
  Model head{target.spec};
  head.spec.layers = {*std::find_if(target.spec.layers.rbegin(), target.spec.layers.rend(),
                                    std::mem_fn(&LayerSpec::has_attention))};
  head.spec.layers[0].attention().first_slot = 1;
  HeadSpec& head_spec =
      head.spec.drafting_head.emplace(HeadSpec{.feature_layers = {target.spec.layer_count()},
                                               .feature_size = target.spec.hidden_size,
                                               .feature_norms = 1,
                                               .feeds_normed_state = true,
                                               .tokens = std::vector<Token>(target.spec.vocabulary_size),
                                               .kind = HeadKind::mtp});
  std::iota(head_spec.tokens.begin(), head_spec.tokens.end(), 0);

  layout.rename(mtp.names);
  layout.norms_lack_one = mtp.norms_lack_one;
  layout.expert_names = mtp.expert_names;
  WeightReader(
      tensors, layout, [&](WeightId id) { return id.layer == kNoLayer ? "" : mtp.layer_prefix; }, head)
      .read_mtp_head();
  head.norms[Role::feature_norm] = target.final_norm();
  for (const Role role : {Role::embedding, Role::lm_head}) head.linears[role] = target.linears.at(role);
  head.files = target.files;
  head.storage = target.storage;
  head.evict = target.evict;
  return head;
}

}  // namespace

void offer_mtp_head(const TensorReader& tensors, const TensorLayout& layout,
                    const std::optional<MtpLayout>& mtp, Model& model) {
  if (!mtp || !tensors.contains(mtp->names.at(Role::feature_projection) + ".weight")) return;
  model.read_mtp_head = [tensors, layout, names = *mtp](const Model& target) {
    return read_mtp_head(tensors, layout, names, target);
  };
}

}  // namespace octavo::model
