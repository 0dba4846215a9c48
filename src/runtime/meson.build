runtime_sources = files('runtime.c', 'script_codes.c', 'script_frames.c', 'script_reader.c', 'target.c')
runtime_programs = []
foreach name : ['hotspot', 'php', 'python', 'ruby', 'v8']
  subdir(name)
  runtime_programs += '../runtime' / name / name
endforeach
