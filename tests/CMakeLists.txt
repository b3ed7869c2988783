pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
if(NOT LOCKSTEP_WITH_KAFKA)
    list(FILTER support_sources EXCLUDE REGEX "/kafka_[^/]*$")
endif()
add_library(support STATIC ${support_sources})
target_link_libraries(support PUBLIC ops $<TARGET_NAME_IF_EXISTS:channel> PkgConfig::CRITERION)
target_compile_definitions(support PRIVATE
    LOCKSTEP_BINARY="$<TARGET_FILE:lockstep>"
    LOCKSTEP_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# The simulated disk, which is idle unless a test asks for it.
target_sources(lockstep PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/disk/vfs.c)

# Criterion passes a test that leaks or trips UBSan unless the sanitizer aborts. Its own timeouts
# can hang, so CTest keeps the time.
set(tsan_options TSAN_OPTIONS=abort_on_error=1:halt_on_error=1)
set(test_environment
    ASAN_OPTIONS=abort_on_error=1
    UBSAN_OPTIONS=abort_on_error=1:print_stacktrace=1
    ${tsan_options})

# Nor does Criterion's exit code count what goes wrong after a test's body has returned.
set(late_failures "Sanitizer:" "a sanitizer reported" "crashed during its setup or teardown")

# tests/FOLDER/NAME_test.c becomes the program and the CTest entry FOLDER_NAME.
file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.c)
if(NOT LOCKSTEP_WITH_SERVER)
    list(FILTER test_sources EXCLUDE REGEX "^server/|/serve_")
endif()
if(NOT LOCKSTEP_WITH_SERVER OR NOT LOCKSTEP_WITH_CHANNELS)
    list(FILTER test_sources EXCLUDE REGEX "(^|/)channel[_/]")
endif()
if(NOT LOCKSTEP_WITH_WEBHOOKS)
    list(FILTER test_sources EXCLUDE REGEX "/webhook_")
endif()
if(NOT LOCKSTEP_WITH_KAFKA)
    list(FILTER test_sources EXCLUDE REGEX "kafka")
elseif(LOCKSTEP_SANITIZE)
    list(REMOVE_ITEM test_sources kafka/cluster_test.c)
endif()
set(with_kafka ${PROJECT_SOURCE_DIR}/scripts/with-kafka)
foreach(source ${test_sources})
    string(REGEX REPLACE "^(.*)/(.*)_test\\.c$" "\\1_\\2" name ${source})
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE support)
    if(source MATCHES "^server/")
        target_link_libraries(${name} PRIVATE server)
    elseif(source MATCHES "^(e2e|kafka)/")
        add_dependencies(${name} lockstep)
    endif()
    # The tests of one program in kafka/ share a broker, unless they start a cluster.
    set(wrapper "")
    if(source MATCHES "^kafka/" AND NOT name STREQUAL kafka_cluster)
        set(wrapper ${with_kafka})
    endif()
    add_test(NAME ${name} COMMAND ${wrapper} $<TARGET_FILE:${name}> --jobs 1 --verbose)
    set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT "${test_environment}"
        FAIL_REGULAR_EXPRESSION "${late_failures}")
    if(source MATCHES "^kafka/")
        set_tests_properties(${name} PROPERTIES LABELS kafka)
    endif()
endforeach()

if(LOCKSTEP_WITH_KAFKA)
    add_test(NAME kafka_conformance
        COMMAND ${with_kafka} $<TARGET_FILE:queue_conformance> --jobs 1 --verbose)
    set_tests_properties(kafka_conformance PROPERTIES TIMEOUT 300 LABELS kafka
        ENVIRONMENT "${test_environment}" FAIL_REGULAR_EXPRESSION "${late_failures}")
endif()

# The longest start first, so that none is left running alone. Three brokers fill two cores.
set_tests_properties(e2e_load e2e_disk_fault e2e_spare e2e_verify PROPERTIES COST 100)
if(TEST kafka_cluster)
    set_tests_properties(kafka_cluster PROPERTIES COST 200 PROCESSORS 2 TIMEOUT 600)
endif()

# These run again with their control store on a server.
foreach(name coordinator_hold coordinator_monitor coordinator_publish coordinator_group_state)
    add_test(NAME ${name}_postgres COMMAND ${name} --jobs 1 --verbose)
    set_tests_properties(${name}_postgres PROPERTIES TIMEOUT 300
        ENVIRONMENT "${test_environment};TEST_CONTROL=postgres"
        FAIL_REGULAR_EXPRESSION "${late_failures}")
endforeach()

# A process is slow to start under a sanitizer, and one that is killed reports no leak. So these
# keep to the tests that take the most error paths.
if(LOCKSTEP_SANITIZE)
    set_property(TEST e2e_crash e2e_damage e2e_disk_fault e2e_pg_power_loss APPEND PROPERTY
        ENVIRONMENT "CRITERION_TEST_PATTERN=*/@(in_put|to_a_number|an_io_error|the_target_never)_*")
endif()

# An interrupted load exits from its signal handler, without joining the workers that have finished.
set_property(TEST e2e_load APPEND PROPERTY ENVIRONMENT ${tsan_options}:report_thread_leaks=0)

# It packs all that is installed, and runs the README's walk-through with the result.
add_dependencies(e2e_package e2e_docs generate_lockstep.1 generate_lockstep generate__lockstep
    generate_lockstep.fish)

# A run of scripts/test with no arguments leaves these out, so that CI stays well within its time.
foreach(name e2e_channel_page e2e_ddl_kill e2e_pg_bulk e2e_pg_chaos e2e_pg_migration
        e2e_pg_power_loss e2e_pg_schemas e2e_spare e2e_verify_load kafka_cluster)
    if(TEST ${name})
        set_property(TEST ${name} APPEND PROPERTY LABELS slow)
    endif()
endforeach()

add_subdirectory(sim)

# Built only in the fuzz build. This tells clang-tidy how they are compiled.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.c)
add_library(fuzz_for_lint OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
target_link_libraries(fuzz_for_lint PRIVATE ops)

add_test(NAME scripts_check_includes
    COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/scripts/check_includes_test.py)
add_test(NAME soak_flatness COMMAND python3 -B -m unittest bench.soak.flatness_test
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
