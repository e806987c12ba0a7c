if(NOT HASHAGG_SANITIZE)
  find_program(PYTHON3 python3 REQUIRED)
  add_test(NAME docs COMMAND ${PYTHON3} ${CMAKE_CURRENT_SOURCE_DIR}/check_examples.py
           --shell ${SQLITE_SHELL} --library $<TARGET_FILE:hashagg>)
  set_tests_properties(docs PROPERTIES LABELS example)
endif()
