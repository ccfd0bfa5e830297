#!/bin/sh
# Gives the tests a software Vulkan device, the validation layers and SPIRV-Tools. Those of conda-forge go in the named
# folder, if micromamba is installed. Otherwise Debian's serve: they are older, so the tests skip what they lack.
# Either way `environment` in the folder has the variables that the tests set for themselves.
set -eu

mkdir -p "$1"
folder=$(cd "$1" && pwd -P)

if ! command -v micromamba > /dev/null; then
  "$(dirname "$0")/install_packages.sh" mesa-vulkan-drivers spirv-tools vulkan-validationlayers
  : > "$folder/environment"
  exit 0
fi

if [ ! -x "$folder/bin/spirv-val" ]; then
  echo "Installing lavapipe, the validation layers and SPIRV-Tools in $1"
  rm -rf "$folder"
  # The driver and the layers run on the system's libstdc++, and later layers need a newer one than Debian 12's.
  micromamba create --yes --quiet --prefix "$folder" --channel conda-forge \
    mesa-lavapipe=26.2 spirv-tools vulkan-validation-layers=1.4.313
fi

# The layer's manifest expects its library to be on the search path.
mkdir -p "$folder/layers"
sed "s|\"libVkLayer|\"$folder/lib/libVkLayer|" "$folder/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json" \
  > "$folder/layers/validation.json"
cat > "$folder/environment" << END
VK_DRIVER_FILES=$(echo "$folder"/share/vulkan/icd.d/lvp_icd*.json)
VK_LAYER_PATH=$folder/layers
SPIRV_VAL=$folder/bin/spirv-val
END
