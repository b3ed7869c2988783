# Only the parsers and what they call, not whole folders, so that the build takes seconds. The
# linker drops the functions among them that would need the rest.
set(patterns
    base/* message/* input/json/* input/debezium/*
    db/portable db/portable_default db/portable_json db/sql_rows db/token db/url
    queue/kafka/address queue/kafka/record
    audit/sqlite/clauses audit/tokens audit/virtual_table
    sources/postgres/pgoutput sources/postgres/relations sources/sqlite/index_text
    sources/postgres/ddl/effects sources/postgres/ddl/lexer sources/postgres/ddl/log_reader
    sources/postgres/ddl/replay_text sources/postgres/ddl/row_text sources/postgres/ddl/split
    sources/postgres/ddl/spool sources/postgres/ddl/statement_record
    sources/postgres/ddl/tablespace sources/postgres/timeline_history
    targets/money targets/number targets/sqlite/partition_condition
    targets/webhook/address targets/webhook/answer
    coordinator/forward_answer
    coordinator/rules/group_state coordinator/rules/settings coordinator/rules/table_list
    coordinator/rules/ignored_columns
    coordinator/store/group_state coordinator/store/group_update coordinator/store/registry
    coordinator/store/source_state
    channel/body channel/codec_* channel/protocol
    ops/common/document ops/config/export ops/config/parse ops/config/plan ops/config/read
    db/checklist ops/check/connector*
    ops/modify/list_edit ops/modify/modification server/access
    tests/fuzz/digest tests/fuzz/echo tests/fuzz/fuzz tests/fuzz/kafka tests/fuzz/sample)
foreach(pattern ${patterns})
    file(GLOB matches CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${pattern}.c)
    if(NOT matches)
        message(FATAL_ERROR "${pattern}.c matches no file: has it moved?")
    endif()
    list(APPEND sources ${matches})
endforeach()
add_library(fuzzed STATIC ${sources})
target_include_directories(fuzzed PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(fuzzed PUBLIC -fsanitize=fuzzer-no-link -ffunction-sections)
target_link_libraries(fuzzed PUBLIC PkgConfig::XXHASH PkgConfig::YAJL PkgConfig::JANSSON
    ${CHANNELS_LIBRARY} ${POSTGRES_LIBRARY} m)

# NAME_fuzz.c becomes the program fuzz_NAME.
file(GLOB targets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_fuzz.c)
foreach(source ${targets})
    string(REGEX REPLACE "(.*)_fuzz\\.c" "fuzz_\\1" name ${source})
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE fuzzed)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer -fuse-ld=lld LINKER:--gc-sections)
endforeach()
