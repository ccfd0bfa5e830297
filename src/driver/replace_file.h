#pragma once

#include <functional>
#include <ostream>
#include <string>

namespace raddle::driver {

/// Writes a file that replaces an earlier one only once it is whole, and then has its permissions. It follows links.
void replace_file(const std::string& path, const std::function<void(std::ostream&)>& write);

}  // namespace raddle::driver
