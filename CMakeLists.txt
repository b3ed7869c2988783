cmake_minimum_required(VERSION 3.18)
project(lockstep VERSION 0.2.0 LANGUAGES C
    DESCRIPTION "Replication over several queues that fails over to one consistent point")

option(LOCKSTEP_TESTS "Build the tests and benchmarks; needs Criterion" OFF)
option(LOCKSTEP_BENCH "Build the benchmarks alone" OFF)
option(LOCKSTEP_FUZZ "Build the libFuzzer targets; needs clang" OFF)
option(LOCKSTEP_WERROR "Treat compiler warnings as errors" OFF)
set(LOCKSTEP_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wvla
    -Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings)
if(LOCKSTEP_WERROR)
    add_compile_options(-Werror)
endif()
if(LOCKSTEP_TESTS)
    add_compile_definitions(LOCKSTEP_CRASH_POINTS)
endif()
if(LOCKSTEP_SANITIZE)
    add_compile_options(-fsanitize=${LOCKSTEP_SANITIZE} -fno-sanitize-recover=all
        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${LOCKSTEP_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3>=3.37)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(YAJL REQUIRED IMPORTED_TARGET yajl)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
include(cmake/features.cmake)

add_executable(lockstep)
target_compile_definitions(lockstep PRIVATE LOCKSTEP_VERSION="${PROJECT_VERSION}"
    LOCKSTEP_FEATURES="${LOCKSTEP_FEATURES}")

# Each top-level folder is one library, apart from cli, which is the program.
function(lockstep_folder name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" FEATURE "USES;LIBRARIES")
    if(arg_FEATURE AND NOT LOCKSTEP_WITH_${arg_FEATURE})
        return()
    endif()
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${name}/*.c)
    if(NOT LOCKSTEP_WITH_POSTGRES)
        list(FILTER sources EXCLUDE REGEX "/postgres/")
    endif()
    if(NOT LOCKSTEP_WITH_CHANNELS)
        list(FILTER sources EXCLUDE REGEX "/channel/")
    endif()
    if(NOT LOCKSTEP_WITH_WEBHOOKS)
        list(FILTER sources EXCLUDE REGEX "^targets/webhook/")
    endif()
    if(NOT LOCKSTEP_WITH_KAFKA)
        list(FILTER sources EXCLUDE REGEX "/kafka/|^sources/debezium/")
    endif()
    string(REGEX REPLACE "/.*" "" target ${name})
    if(target STREQUAL "cli")
        set(target lockstep)
    elseif(NOT TARGET ${target})
        add_library(${target} STATIC)
        target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
    endif()
    target_sources(${target} PRIVATE ${sources})
    list(TRANSFORM arg_USES REPLACE "/.*" "")
    foreach(used ${arg_USES})
        if(TARGET ${used} AND NOT used STREQUAL target)
            target_link_libraries(${target} PUBLIC ${used})
        endif()
    endforeach()
    target_link_libraries(${target} PUBLIC ${arg_LIBRARIES})
endfunction()
include(cmake/folders.cmake)

# Adds to a library the C file that cmake/embed_NAME.cmake makes of the files in a folder. Their
# list is itself an input, so that removing one also rebuilds.
function(embed library name folder pattern)
    file(GLOB files CONFIGURE_DEPENDS ${folder}/${pattern})
    file(CONFIGURE OUTPUT embedded_${name}.list CONTENT "${files}")
    add_custom_command(OUTPUT embedded_${name}.c
        COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/${folder}
            -DOUTPUT=embedded_${name}.c -P ${PROJECT_SOURCE_DIR}/cmake/embed_${name}.cmake
        DEPENDS cmake/embed.cmake cmake/embed_${name}.cmake
            ${PROJECT_BINARY_DIR}/embedded_${name}.list ${files}
        VERBATIM)
    target_sources(${library} PRIVATE ${PROJECT_BINARY_DIR}/embedded_${name}.c)
endfunction()

embed(schema schema schema */*/*.sql)
if(LOCKSTEP_WITH_POSTGRES)
    embed(sources ddl sources/postgres/ddl *.sql)
endif()
if(LOCKSTEP_WITH_SERVER)
    embed(server assets server/dashboard *)
endif()

include(cmake/install.cmake)

if(LOCKSTEP_BENCH OR LOCKSTEP_TESTS)
    add_subdirectory(bench)
endif()

if(LOCKSTEP_FUZZ)
    add_subdirectory(tests/fuzz)
endif()

if(LOCKSTEP_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
