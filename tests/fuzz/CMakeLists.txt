# Only the parsers and what they call, not whole folders, so that the build takes seconds. The
# linker drops the functions among them that would need the rest.
set(patterns
    base/arena base/buf base/clock base/error base/invariant base/log base/lsn* base/map base/mem base/path
    base/secret db/sql_rows base/text base/timestamp db/url base/webhook
    message/change message/decode* message/encode message/frame input/json/* message/binary message/json_write
    message/object_list message/record_* message/table
    message/money db/portable_default
    channel/body channel/protocol queue/kafka/address queue/kafka/record
    audit/sqlite/clauses audit/tokens db/token audit/virtual_table message/facts
    targets/money targets/number targets/sqlite/partition_condition
    coordinator/store/group_update coordinator/store/registry coordinator/rules/settings coordinator/store/source_state
    coordinator/rules/table_list coordinator/store/group_state
    channel/codec_* sources/postgres/pgoutput sources/postgres/relations
    sources/sqlite/index_text
    ops/config/export ops/config/parse ops/config/plan ops/config/read ops/common/document
    ops/modify/modification server/access
    tests/fuzz/digest tests/fuzz/echo tests/fuzz/fuzz tests/fuzz/kafka tests/fuzz/sample)
list(TRANSFORM patterns REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0.c")
file(GLOB sources CONFIGURE_DEPENDS ${patterns})
add_library(fuzzed STATIC ${sources})
target_include_directories(fuzzed PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(fuzzed PUBLIC -fsanitize=fuzzer-no-link -ffunction-sections)
target_link_libraries(fuzzed PUBLIC PkgConfig::XXHASH PkgConfig::YAJL PkgConfig::JANSSON
    ${CHANNELS_LIBRARY} m)

# NAME_fuzz.c becomes the program fuzz_NAME.
file(GLOB targets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_fuzz.c)
foreach(source ${targets})
    string(REGEX REPLACE "(.*)_fuzz\\.c" "fuzz_\\1" name ${source})
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE fuzzed)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer -fuse-ld=lld LINKER:--gc-sections)
endforeach()
