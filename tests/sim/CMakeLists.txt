file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(sim_promises ${sources})
target_link_libraries(sim_promises PRIVATE ops)
target_link_options(sim_promises PRIVATE LINKER:--wrap=poll)

# The linker sends every call of a function that a source names in STAND_IN to its stand-in.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
foreach(source ${sources})
    file(STRINGS ${source} lines REGEX "^STAND_IN\\(")
    string(REGEX REPLACE "STAND_IN\\(([a-z_]+)\\)\\\\?" "LINKER:--wrap=\\1" options "${lines}")
    target_link_options(sim_promises PRIVATE ${options})
endforeach()

if(LOCKSTEP_SANITIZE)
    set(schedules 500)
else()
    set(schedules 25000)
endif()
# Two halves, so that they run side by side.
add_test(NAME sim_promises COMMAND sim_promises 1 ${schedules})
add_test(NAME sim_promises_further COMMAND sim_promises 150001 ${schedules})
set_tests_properties(sim_promises sim_promises_further PROPERTIES TIMEOUT 300
    ENVIRONMENT "${test_environment}")
