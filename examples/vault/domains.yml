domains:
  - id: personal
    path: personal
    type: personal
    label: Family, health, home and money
    triggers: [family, health, home, travel]
    files: [hot-memory, observations, action-items, entities, health, calendar, events, facts]
  - id: parcelwise
    path: work/parcelwise
    type: work
    label: Staff engineer at Parcelwise
    triggers: [work, parcelwise, dispatch, on-call]
    files: [hot-memory, observations, action-items, entities, projects, dev-log, patterns]
  - id: tidepool
    path: tidepool
    type: side-project
    label: A tide clock on e-paper
    triggers: [tidepool, tide clock, firmware]
    files: [hot-memory, dev-log, observations]
  - id: cog-meta
    path: cog-meta
    type: system
    label: How the assistant should work
    triggers: [memory, patterns]
    files: [patterns, self-observations]
