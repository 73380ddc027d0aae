#include "kernels.hpp"

#include "evaluate/evaluate.hpp"
#include "inputs/inputs.hpp"

namespace numoracle::check {

Tensors random_inputs(const std::string& text, std::uint64_t seed) {
  const auto reference = reference::Reference::parse(text, "kernel.ref");
  return inputs::make(reference.bind({}), {}, inputs::default_groups()[0], {{}, reference}, seed);
}

Tensors outputs_of(const std::string& kernel, const Tensors& inputs) {
  const ir::Program program = reference::Reference::parse(kernel, "kernel.ref").bind({});
  return evaluate::run(program, inputs, evaluate::Roundings::planned);
}

Request request_for(const std::string& reference, Tensors inputs, Tensors outputs) {
  Request request{.reference = reference.starts_with("std:")
                                   ? reference::Reference::load(reference)
                                   : reference::Reference::parse(reference, "test.ref")};
  inputs.merge(outputs);
  for (const auto& [name, tensor] : inputs) {
    request.tensors[name] = {.key = name,
                             .origin = name,
                             .type = stored_type(tensor.format()),
                             .shape = tensor.shape(),
                             .read = [kept = tensor] { return SharedBytes{kept.bytes()}; }};
  }
  return request;
}

Judgement judged(const Request& request) {
  return judge(resolve(request, Outputs::required));
}

Tensor with_element(const Tensor& tensor, std::int64_t position, double value) {
  std::vector<double> values = tensor.values();
  values.at(position) = value;
  return Tensor::from_values(tensor.format(), tensor.shape(), values);
}

}  // namespace numoracle::check
