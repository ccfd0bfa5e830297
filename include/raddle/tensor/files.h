// Tensors in safetensors files.
#pragma once

#include <map>
#include <string>

#include "raddle/tensor/tensor.h"

namespace raddle::tensor {

using NamedTensors = std::map<std::string, Tensor>;
using Metadata = std::map<std::string, std::string>;

/// An earlier file is replaced only once the new one is whole. The format has no complex128.
void save(const std::string& path, const NamedTensors& tensors, const Metadata& metadata = {});
/// These throw if the file is cut short or its header is damaged.
NamedTensors load(const Device& device, const std::string& path);
Metadata load_metadata(const std::string& path);

}  // namespace raddle::tensor
