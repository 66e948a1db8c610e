tools:
  - name: calendar_add
    description: Book a meeting on the team calendar, and invite the people who should attend it. Times are UTC.
    input_schema:
      type: object
      properties:
        title: {type: string}
        start: {type: string, description: "Such as 2027-01-14T09:30"}
        minutes: {type: integer, minimum: 5, default: 30}
        invite: {type: array, items: {type: string}}
      required: [title, start]
  - name: calendar_list
    description: List a day's events. Shows who is on call, too.
    input_schema:
      type: object
      properties:
        day: {type: string, description: "Such as 2027-01-14"}
      required: [day]
