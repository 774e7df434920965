# From the tool list of chrome-devtools-mcp 1.17.0.
programs: [chrome-devtools-mcp]
tools:
  # The page moves on between calls, so the same call again is a new step, and an earlier snapshot is stale.
  click: {repeatable: true}
  close_page: {repeatable: true}
  drag: {repeatable: true}
  emulate: {repeatable: true}
  evaluate_script: {repeatable: true}
  fill: {repeatable: true}
  fill_form: {repeatable: true}
  get_network_request: {repeatable: true}
  handle_dialog: {repeatable: true}
  hover: {repeatable: true}
  lighthouse_audit: {repeatable: true}
  navigate_page: {repeatable: true}
  new_page: {repeatable: true}
  performance_start_trace: {repeatable: true}
  performance_stop_trace: {repeatable: true}
  press_key: {repeatable: true}
  resize_page: {repeatable: true}
  screencast_start: {repeatable: true}
  screencast_stop: {repeatable: true}
  set_logpoints: {repeatable: true}
  take_heapsnapshot: {repeatable: true}
  take_screenshot: {repeatable: true}
  take_snapshot: {repeatable: true}
  type_text: {repeatable: true}
  upload_file: {repeatable: true}
