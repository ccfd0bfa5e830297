# Reads preprocessed headers, and notes the qualified name of each class, function and variable that they declare. Then
# reads lines of a symbol and its demangled name, and prints a version script of those that were noted.

BEGIN { print "{\n  global:" }
END { print "  local: *;\n};" }

function is_name(token) { return token ~ /^[A-Za-z_]/ }

# `scope` qualifies names at this depth of braces, `opening` is what a `{` would add to it, and `inside` counts the
# brackets of a body or a parameter list, in which nothing is declared.
function take(token) {
  if (inside) {
    inside += (token ~ /^[({]$/) - (token ~ /^[)}]$/)
  } else if (token == "{" && (opening != "" || last == "extern")) {
    if (opening != "") declared[scope opening]
    outer[++depth] = scope
    if (opening != "") scope = scope opening "::"
  } else if (token == "}") {
    scope = outer[depth--]
  } else if (token ~ /^[({=]$/) {
    if (is_name(last)) declared[scope last]
    inside = token != "="
  } else if (token == "operator") {
    declared[scope token]
  } else if (last ~ /^(namespace|class|struct|union)$/ && is_name(token)) {
    opening = token
  }
  if (token ~ /^[;({}=]$/) opening = ""
  last = token
}

NR == FNR {
  gsub(/"([^"\\]|\\.)*"|'([^'\\]|\\.)'/, " ")
  while (match($0, /[A-Za-z_][A-Za-z_0-9]*(::[A-Za-z_0-9]+)*|[;(){}=]/)) {
    take(substr($0, RSTART, RLENGTH))
    $0 = substr($0, RSTART + RLENGTH)
  }
  next
}

{
  name = $2
  sub(/^[a-zA-Z ]+ for /, "", name)  # A vtable, say.
  sub(/::operator([^A-Za-z_0-9].*)?$/, "::operator", name)
  sub(/\(.*/, "", name)  # A static local goes with its function.
  while (gsub(/\[abi:[a-z0-9]+\]|<[^<>]*>/, "", name)) {}
  sub(/::~.*/, "", name)  # A destructor goes with its class.
  if (name in declared) print "    " $1 ";"
}
