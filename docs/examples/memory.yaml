# Observe and undo for @modelcontextprotocol/server-memory.
# The server skips what is there already, so each `before` notes that, and the undo leaves it alone.
servers:
  memory:
    command: [npx, -y, "@modelcontextprotocol/server-memory"]
    env: {MEMORY_FILE_PATH: "${env:HOME}/memory.jsonl"}
    tools:
      create_entities:
        before:
          tool: open_nodes
          args: &entities '{"names": args.entities.map(e, e.name)}'
          state: result.structuredContent.entities.map(e, e.name)
        observe:
          tool: open_nodes
          args: *entities
          happened: args.entities.all(e, result.structuredContent.entities.exists(found, found.name == e.name))
          settle: 1s
        undo:
          tool: delete_entities
          args: '{"entityNames": args.entities.map(e, e.name).filter(name, !(name in before))}'

      create_relations:
        before:
          tool: read_graph # open_nodes leaves out a relation whose ends are not entities
          state: result.structuredContent.relations.filter(r, r in args.relations)
        observe:
          tool: read_graph
          happened: args.relations.all(r, r in result.structuredContent.relations)
          settle: 1s
        undo:
          tool: delete_relations
          args: '{"relations": args.relations.filter(r, !(r in before))}'

      add_observations:
        before:
          tool: open_nodes
          args: &observed '{"names": args.observations.map(o, o.entityName)}'
          state: result.structuredContent.entities
        observe:
          tool: open_nodes
          args: *observed
          happened: >
            args.observations.all(o, result.structuredContent.entities.exists(e,
              e.name == o.entityName && o.contents.all(text, text in e.observations)))
          settle: 1s
        undo:
          tool: delete_observations
          args: >
            {"deletions": args.observations.map(o, {"entityName": o.entityName, "observations":
              o.contents.filter(text, !before.exists(e, e.name == o.entityName && text in e.observations))})}

      delete_entities:
        before:
          tool: open_nodes
          args: &deleted '{"names": args.entityNames}'
          state: result.structuredContent
        observe:
          tool: open_nodes
          args: *deleted
          happened: size(result.structuredContent.entities) == 0
          settle: 1s
        undo:
          tool: create_entities
          args: '{"entities": before.entities}'
          remains: >
            before.relations.map(r, "the relation " + r.from + " " + r.relationType + " " + r.to) +
            before.entities.filter(e, !(e in result.structuredContent.entities)).map(e, "the earlier " + e.name + ", whose name is in use again")
